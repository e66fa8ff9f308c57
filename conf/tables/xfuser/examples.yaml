# xDiT's examples that take the library's flags and no others, and hand the model to an xfuser pipeline.
- flux_example.py
- sd3_example.py
- cogvideox_example.py
- pixartalpha_example.py
- pixartsigma_example.py
- hunyuandit_example.py
- latte_example.py
- sdxl_example.py
