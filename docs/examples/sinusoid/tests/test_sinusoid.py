from amctk_sinusoid import Sinusoid
from amctk_sinusoid.waves import Waves

from amctk.testing import conformance_tests

test_conformance = conformance_tests(Sinusoid(), Waves())
