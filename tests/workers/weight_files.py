"""Write LoRAs and single-file transformers in the formats that people download, and draw with them."""

import json
import re

from job_file import Degrees, Job

RANK = 4
PROMPT, SIDE = "a red fox", 32
BLOCKS = r"blocks\.\d"
# FLUX's own names. Where several of diffusers' layers share one, they are stacked in this order.
OUTSIDE = {
    "time_in.in_layer": ["time_text_embed.timestep_embedder.linear_1"],
    "time_in.out_layer": ["time_text_embed.timestep_embedder.linear_2"],
    "vector_in.in_layer": ["time_text_embed.text_embedder.linear_1"],
    "vector_in.out_layer": ["time_text_embed.text_embedder.linear_2"],
    "guidance_in.in_layer": ["time_text_embed.guidance_embedder.linear_1"],
    "guidance_in.out_layer": ["time_text_embed.guidance_embedder.linear_2"],
    "txt_in": ["context_embedder"],
    "img_in": ["x_embedder"],
    "final_layer.linear": ["proj_out"],
    "final_layer.adaLN_modulation.1": ["norm_out.linear"],
}
DOUBLE = {
    "img_mod.lin": ["norm1.linear"],
    "txt_mod.lin": ["norm1_context.linear"],
    "img_attn.qkv": ["attn.to_q", "attn.to_k", "attn.to_v"],
    "txt_attn.qkv": ["attn.add_q_proj", "attn.add_k_proj", "attn.add_v_proj"],
    "img_attn.norm.query_norm": ["attn.norm_q"],
    "img_attn.norm.key_norm": ["attn.norm_k"],
    "txt_attn.norm.query_norm": ["attn.norm_added_q"],
    "txt_attn.norm.key_norm": ["attn.norm_added_k"],
    "img_attn.proj": ["attn.to_out.0"],
    "txt_attn.proj": ["attn.to_add_out"],
    "img_mlp.0": ["ff.net.0.proj"],
    "img_mlp.2": ["ff.net.2"],
    "txt_mlp.0": ["ff_context.net.0.proj"],
    "txt_mlp.2": ["ff_context.net.2"],
}
SINGLE = {
    "modulation.lin": ["norm.linear"],
    "linear1": ["attn.to_q", "attn.to_k", "attn.to_v", "proj_mlp"],
    "linear2": ["proj_out"],
    "norm.query_norm": ["attn.norm_q"],
    "norm.key_norm": ["attn.norm_k"],
}


def weights(checkpoint, component="transformer"):
    from safetensors.torch import load_file

    return load_file(next((checkpoint / component).glob("*.safetensors")))


def saved(path, tensors, settings=None):
    from safetensors.torch import save_file

    path.parent.mkdir(parents=True, exist_ok=True)
    metadata = settings and {"lora_adapter_metadata": json.dumps(settings)}
    save_file({key: tensor.contiguous().clone() for key, tensor in tensors.items()}, path, metadata)
    return str(path)


def lora(own, pattern, name="transformer.{}".format, halves=("lora_A", "lora_B"), alpha=None, seed=0):
    """For each matrix of `own` whose layer matches. It is about half as strong as the matrix itself."""
    import torch

    generator, tensors = torch.Generator().manual_seed(seed), {}
    for key, weight in sorted(own.items()):
        layer = key.removesuffix(".weight")
        if weight.dim() == 2 and re.search(pattern, layer):
            outputs, inputs = weight.shape
            down, up = (f"{name(layer)}.{half}.weight" for half in halves)
            tensors[down] = torch.randn(RANK, inputs, generator=generator) * inputs**-0.5
            tensors[up] = torch.randn(outputs, RANK, generator=generator) * 0.25
            tensors |= {f"{name(layer)}.alpha": torch.tensor(alpha)} if alpha else {}
    return tensors


def kohya(own, pattern, prefix="lora_unet_"):
    return lora(own, pattern, lambda layer: prefix + layer.replace(".", "_"), ("lora_down", "lora_up"), 2.0)


def original_flux(own):
    import torch

    names = dict(OUTSIDE)
    for theirs, ours, layers in (
        ("double_blocks", "transformer_blocks", DOUBLE),
        ("single_blocks", "single_transformer_blocks", SINGLE),
    ):
        for n in {key.split(".")[1] for key in own if key.startswith(ours)}:
            for name, parts in layers.items():
                names[f"{theirs}.{n}.{name}"] = [f"{ours}.{n}.{part}" for part in parts]
    tensors = {}
    for name, parts in names.items():
        for kind in ("weight", "bias"):
            if f"{parts[0]}.{kind}" in own:
                tensor = torch.cat([own[f"{part}.{kind}"] for part in parts])
                tensor = torch.cat(tensor.chunk(2)[::-1]) if "adaLN" in name else tensor
                tensors[f"{name}.{'scale' if name.endswith('_norm') else kind}"] = tensor
    return tensors


def scaled_fp8(tensors):
    """As ComfyUI's files, and the weights that they stand for."""
    import torch

    file, meant = {"scaled_fp8": torch.zeros(2).to(torch.float8_e4m3fn), **tensors}, dict(tensors)
    for key, tensor in tensors.items():
        if tensor.dim() == 2:
            scale = tensor.abs().max() / 448
            file[key] = (tensor / scale).to(torch.float8_e4m3fn)
            file[key.replace(".weight", ".scale_weight")] = scale
            meant[key] = file[key].float() * scale
    return file, meant


def saved_gguf(path, tensors):
    """In Q8_0. Also gives the weights that it stands for."""
    import gguf
    import torch

    writer, meant, kind = gguf.GGUFWriter(path, "flux"), dict(tensors), gguf.GGMLQuantizationType.Q8_0
    for key, tensor in tensors.items():
        if tensor.dim() == 2 and tensor.shape[1] % 32 == 0:
            packed = gguf.quantize(tensor.numpy(), kind)
            writer.add_tensor(key, packed, raw_dtype=kind)
            meant[key] = torch.from_numpy(gguf.dequantize(packed, kind)).half().float()
        else:
            writer.add_tensor(key, tensor.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return str(path), meant


def job_for(checkpoint, *loras, **fields):
    return Job("pipeline", str(checkpoint), "cpu", "float32", Degrees(), [], loras=list(loras), **fields)


def stock(checkpoint, *loras):
    """Each LoRA is a file, a scale and the loader's options."""
    import diffusers

    pipeline = diffusers.DiffusionPipeline.from_pretrained(checkpoint)
    pipeline.set_progress_bar_config(disable=True)
    for number, (path, _, options) in enumerate(loras):
        folder, _, name = path.rpartition("/")
        pipeline.load_lora_weights(folder, weight_name=name, adapter_name=f"a{number}", **options)
    if loras:
        pipeline.set_adapters([f"a{n}" for n in range(len(loras))], [scale for _, scale, _ in loras])
    return pipeline


def picture(pipeline, output_type="np", **more):
    import torch

    generator = torch.Generator().manual_seed(7)
    settings = {"height": SIDE, "width": SIDE, "num_inference_steps": 2, "output_type": output_type}
    return pipeline(prompt=PROMPT, generator=generator, **settings, **more)[0][0]


def gap(one, other):
    return abs(one - other).max() * 255


def ones(*shape):
    import torch

    return torch.ones(shape)


def loaded(job):
    from weights.loading import load_pipeline

    return load_pipeline(job)
