import os
from pathlib import Path

import pytest
from hypothesis import settings

# No deadline: the first example may pay for compiling a kernel. `--hypothesis-profile default` explores.
settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def corpora():
    """The folder of public corpora, which are too large and too foul to be committed."""
    if not os.environ.get("STREAM_NB_CORPORA"):
        pytest.skip("STREAM_NB_CORPORA does not name the folder of corpora")
    return Path(os.environ["STREAM_NB_CORPORA"])
