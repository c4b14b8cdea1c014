from hypothesis import settings

# No deadline: the first example may pay for compiling a kernel. `--hypothesis-profile default` explores.
settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")
