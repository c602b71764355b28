import torch

import amctk


class GaussianProcess(amctk.ModelFamily):
    """Means drawn from a Gaussian process with a squared-exponential kernel, as random Fourier features."""

    signal = amctk.Signal("general", sign_symmetric=True)
    latent_shape = (256, 1)  # the weight of each feature

    class Options(amctk.ModelFamily.Options):
        length_scale: float = 0.4

    def simulate(self, latents, size, random):
        count, features, _ = latents.shape
        x = random.uniform(count, size.n + size.test_points, size.p, low=-2, high=2)
        frequencies = random.normal(count, size.p, features) / self.options.length_scale
        phases = random.uniform(count, 1, features, high=2 * torch.pi)
        mean = (2 / features) ** 0.5 * (torch.cos(x @ frequencies + phases) @ latents)[..., 0]
        return amctk.Tasks.from_rows(x, mean + 0.3 * random.normal(*mean.shape), mean, 0.3, size.n)

    def scenarios(self):
        sizes = [amctk.Size(n, self.options.p) for n in (5, 50)]
        return [amctk.Scenario(f"{size.n} points", size, self.broad_tasks, repeats=2000) for size in sizes]


def main(minutes=1):
    for p, length_scale in [(1, 0.4), (5, 1.2)]:
        family = GaussianProcess(n=20, n_range=(4, 60), range_share=1, p=p, length_scale=length_scale)
        model = amctk.run(family, "ridgenet", prior="fixed", minutes=minutes, batch_size=32, tracking=False)
        for row in amctk.evaluate(model, family=family, baselines=False).rows:
            score = row.scores["model"]  # risks are in units of the noise variance, 0.09
            print(f"p = {p}, n = {row.n}: MSE {amctk.Estimate(0.09 * score.risk, 0.09 * score.se)}")


if __name__ == "__main__":
    main()
