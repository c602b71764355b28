"""Risks quoted from Luedtke, Chung and Sofrygin, JMLR 22(255), 2021, to their two decimals."""

COLUMNS = ("ols", "lasso", "amc100", "best")
"""`best` is the lowest figure in the published row. 0.00 stands for anything up to 0.005."""

_ROWS = {
    (1, 100, "boundary"): (0.12, 0.06, 0.02, 0.02),
    (1, 100, "interior"): (0.12, 0.06, 0.11, 0.06),
    (1, 500, "boundary"): (0.02, 0.01, 0.00, 0.00),
    (1, 500, "interior"): (0.02, 0.01, 0.09, 0.01),
    (5, 100, "boundary"): (0.13, 0.11, 0.10, 0.09),
    (5, 100, "interior"): (0.13, 0.09, 0.08, 0.08),
    (5, 500, "boundary"): (0.02, 0.02, 0.04, 0.02),
    (5, 500, "interior"): (0.02, 0.02, 0.02, 0.02),
}


def published_risks(sparsity: int, n: int, region: str) -> dict[str, float]:
    return dict(zip(COLUMNS, _ROWS.get((sparsity, n, region), ()), strict=False))
