import os

import pytest

os.environ.setdefault("OMP_NUM_THREADS", "1")  # Tests run in as many processes as there are cores.


@pytest.fixture(autouse=True, scope="session")
def own_kernel_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PGNN_DSL_CACHE", str(tmp_path_factory.mktemp("kernels")))
        yield
