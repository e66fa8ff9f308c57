"""Import this before xfuser, which otherwise refuses to load without an accelerator. It then uses gloo."""

import importlib.util
import sys

package = importlib.util.module_from_spec(importlib.util.find_spec("xfuser"))
sys.modules["xfuser"] = package  # Not yet executed, so that its envs module can be changed first.
envs = importlib.import_module("xfuser.envs")
envs.get_device_version = lambda: None
envs.get_torch_distributed_backend = lambda: "gloo"
package.__spec__.loader.exec_module(package)
importlib.import_module("xfuser.config.config").HAS_LONG_CTX_ATTN = True
