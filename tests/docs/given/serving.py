import os
import pathlib

# The page is followed from the checkout.
os.symlink(pathlib.Path(os.environ["PYTHONPATH"]).parents[1] / "docs", "docs")
