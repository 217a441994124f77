# The paper's Table 2: what each module adds.
#   camvr sweep --config recipes/sweeps/ablation.yaml --data data --out runs/paper --num_gpus 8
format_version: 1
title: The modules, on LLaVA-1.5-13B
notes:
  - Every row has the same fine-tuning. A row with the VCMU has it in place of the text history.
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
  - name: Base, with text history
    train: {use_memory: false, use_focus: false, history_window: null}
  - name: Base + VCMU
    train: {use_focus: false}
  - name: Base + AVFG, with text history
    train: {use_memory: false, history_window: null}
  - name: Base + VCMU + AVFG

columns:
  - {name: VisDial CIDEr, test: visdial, metric: cider}
  - {name: VisDial SPICE, test: visdial, metric: spice}
  - {name: VisDial CCS, test: visdial, metric: ccs}
  - {name: A-OKVQA MC, test: aokvqa, metric: mc}
  - {name: A-OKVQA DA, test: aokvqa, metric: da}
  - {name: MTIF IFSR, test: mtif, metric: ifsr}
  - {name: MTIF dependent turns, test: mtif, metric: acc, bucket: dependent}
