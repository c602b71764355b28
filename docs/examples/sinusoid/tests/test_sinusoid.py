from amctk_sinusoid import Sinusoid

from amctk.testing import conformance_tests

test_conformance = conformance_tests(Sinusoid())
