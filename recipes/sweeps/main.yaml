# The paper's Table 1, with a control that it lacks: each backbone after the same training, without CAMVR.
#   camvr sweep --config recipes/sweeps/main.yaml --data data --out runs/paper --num_gpus 8
format_version: 1
title: CAMVR beside stock and fine-tuned baselines
notes:
  - Stock rows were not taught these data sets' answer formats, so judge CAMVR against the fine-tuned rows.
  - VisDial and A-OKVQA are scored on val, the latter in camvr's multi-turn form, and MTIF on test.

recipe: recipes/configs/llava_1_5_13b.yaml
train:
  train_data: [visdial_train.jsonl, aokvqa_train.jsonl, {path: mtif/train.jsonl, random_crop: false}]
  per_device_train_batch_size: 1 # MTIF has dialogues of 24 turns; the global batch stays 32

tests:
  visdial: {data: visdial_val.jsonl, metrics: [cider, spice, ccs]}
  aokvqa: {data: aokvqa_val.jsonl, metrics: [acc], task: aokvqa}
  mtif: {data: mtif/test.jsonl, metrics: [acc, ifsr]}

rows:
  - name: InstructBLIP-13B, stock
    model: Salesforce/instructblip-vicuna-13b
    eval: {context: "window:9"} # its Q-Former reads 512 tokens; this is all of a VisDial dialogue
  - name: LLaVA-1.5-13B, stock
    model: llava-hf/llava-1.5-13b-hf
  - name: LLaVA-1.5-13B, fine-tuned
    train: &text {use_memory: false, use_focus: false, history_window: null}
  - name: LLaVA-1.5-13B + CAMVR
  - name: Qwen-VL-Chat-7B, stock
    model: Qwen/Qwen-VL-Chat
  - name: Qwen-VL-Chat-7B, fine-tuned
    recipe: recipes/configs/qwen_vl_7b.yaml
    train: *text
  - name: Qwen-VL-Chat-7B + CAMVR
    recipe: recipes/configs/qwen_vl_7b.yaml

columns:
  - {name: VisDial CIDEr, test: visdial, metric: cider}
  - {name: VisDial SPICE, test: visdial, metric: spice}
  - {name: VisDial CCS, test: visdial, metric: ccs}
  - {name: A-OKVQA MC, test: aokvqa, metric: mc}
  - {name: A-OKVQA DA, test: aokvqa, metric: da}
  - {name: MTIF IFSR, test: mtif, metric: ifsr}
  - {name: MTIF dependent turns, test: mtif, metric: acc, bucket: dependent}
