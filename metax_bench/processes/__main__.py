"""What the lifeline's watcher does for a parent that died: end the child's tree, and clean up."""

import json
import os
import sys

from metax_bench.processes.child import Cleanup
from metax_bench.processes.lifeline import ORDER

grace_s, cleanup = json.loads(os.environ.pop(ORDER))
if sys.platform == "win32":
    if not sys.stdin.buffer.read():  # no child was started
        sys.exit()
else:
    from metax_bench.processes.child import end_tree
    from metax_bench.processes.posix import Tree

    end_tree(Tree(int(sys.argv[1])), grace_s)
if cleanup:
    Cleanup(*cleanup).run()
