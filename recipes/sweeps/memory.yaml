# Not in the paper: whether the memory carries the dialogue, on the turns that need an earlier one.
#   camvr sweep --config recipes/sweeps/memory.yaml --data data --out runs/paper --num_gpus 8
format_version: 1
title: The memory and its controls, on LLaVA-1.5-13B + AVFG
notes:
  - The first four rows are one model. Each of the others had the same training.

recipe: recipes/configs/llava_1_5_13b.yaml
train:
  train_data: [visdial_train.jsonl, aokvqa_train.jsonl, {path: mtif/train.jsonl, random_crop: false}]
  per_device_train_batch_size: 1 # MTIF has dialogues of 24 turns; the global batch stays 32

tests:
  mtif: {data: mtif/test.jsonl, metrics: [acc, ifsr]}

rows:
  - name: Memory
    train: &tight {recall_tokens: 128} # or most dialogues would fit, and the memory would be the full history
  - {name: Memory of another dialogue, train: *tight, eval: {context: swapped}}
  - {name: Memory wiped before each turn, train: *tight, eval: {context: none}}
  - {name: Retrieval in its place, train: *tight, eval: {context: retrieval}}
  - {name: No gate, train: {recall_tokens: 128, use_gate: false}}
  - name: The paper to the letter
    train: {recall_tokens: 0, memory_slots: 256, memory_from: null, write_answers: false, initial_memory: zeros, focus_norm: batch}
  - {name: No history, train: {use_memory: false}}
  - {name: Last turn as text, train: {use_memory: false, history_window: 1}}
  - {name: All turns as text, train: {use_memory: false, history_window: null}}

columns:
  - {name: MTIF dependent turns, test: mtif, metric: acc, bucket: dependent}
  - name: Retention
    test: mtif
    metric: acc
    bucket: dependent
    retention: {none: No history, full: All turns as text}
  - {name: MTIF IFSR, test: mtif, metric: ifsr}
