"""python train.py model=sortmpnn dataset=mutag"""

import sys

from holder.cli.main import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
