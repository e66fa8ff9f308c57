"""Write a seeded LLaVA under the folder that is given, and print what transformers says of each picture."""

import json
import sys

import torch
import transformers
from PIL import Image
from safetensors.torch import load_file, save_file

folder, question, *pictures = sys.argv[1:]
torch.manual_seed(0)
tokenizer = transformers.AutoTokenizer.from_pretrained(
    folder, extra_special_tokens={"image_token": "<image>"}
)
sizes = {"hidden_size": 128, "intermediate_size": 128, "num_hidden_layers": 2, "num_attention_heads": 2}
config = transformers.LlavaConfig(
    vision_config=transformers.CLIPVisionConfig(**sizes, image_size=32, patch_size=8),
    text_config=transformers.LlamaConfig(
        **sizes, vocab_size=len(tokenizer), initializer_range=0.2, eos_token_id=tokenizer.eos_token_id
    ),
    image_token_index=tokenizer.image_token_id,
)
model = transformers.LlavaForConditionalGeneration(config).eval()
with torch.no_grad():  # Only letters, so that every answer is text.
    letters = tokenizer.convert_tokens_to_ids(list("abcdefghijklmnopqrstuvwxyz"))
    model.lm_head.weight[[token not in letters for token in range(len(tokenizer))]] = 0
    model.model.multi_modal_projector.linear_2.weight.mul_(30)
processor = transformers.LlavaProcessor(
    transformers.CLIPImageProcessor(size=32, crop_size=32),
    tokenizer,
    patch_size=8,
    vision_feature_select_strategy="default",
    num_additional_image_tokens=1,
    chat_template="{% for m in messages %}{% for part in m.content %}"
    "{{ part.text if part.type == 'text' else '<image>' }}{% endfor %}{% endfor %}",
)
model.save_pretrained(folder)
# Under the names of the published checkpoints, which vLLM expects.
tensors = load_file(f"{folder}/model.safetensors")
renamed = {
    name.replace("vision_tower.", "vision_tower.vision_model."): one.clone() for name, one in tensors.items()
}
save_file(renamed, f"{folder}/model.safetensors")
processor.save_pretrained(folder)
answers = []
for path in pictures:
    inputs = processor(text=f"<image>{question}", images=Image.open(path), return_tensors="pt")
    answers.append(tokenizer.decode(model.generate(**inputs, max_new_tokens=6, do_sample=False)[0, -6:]))
print(json.dumps(answers))
