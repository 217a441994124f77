# The paper's Figure 2: the size of the memory.
#   camvr sweep --config recipes/sweeps/slots.yaml --data data --out runs/paper --num_gpus 8
format_version: 1
title: Memory slots, on LLaVA-1.5-13B + CAMVR
notes:
  - Choose a setting by the MTIF val columns. The other sweeps report on these VisDial and A-OKVQA splits.

recipe: recipes/configs/llava_1_5_13b.yaml
train:
  train_data: [visdial_train.jsonl, aokvqa_train.jsonl, {path: mtif/train.jsonl, random_crop: false}]
  per_device_train_batch_size: 1 # MTIF has dialogues of 24 turns; the global batch stays 32
  recall_tokens: 0 # the paper's vectors alone: with a slot for each span, no dialogue here would fill even 64

tests:
  visdial: {data: visdial_val.jsonl, metrics: [cider, spice, ccs]}
  aokvqa: {data: aokvqa_val.jsonl, metrics: [acc], task: aokvqa}
  mtif: {data: mtif/val.jsonl, metrics: [acc, ifsr]} # a setting is chosen here, so not the test split

rows:
  - {name: 64 slots, train: {memory_slots: 64}}
  - {name: 128 slots, train: {memory_slots: 128}}
  - {name: 256 slots, train: {memory_slots: 256}}
  - {name: 512 slots, train: {memory_slots: 512}}

columns:
  - {name: VisDial CIDEr, test: visdial, metric: cider}
  - {name: VisDial SPICE, test: visdial, metric: spice}
  - {name: VisDial CCS, test: visdial, metric: ccs}
  - {name: A-OKVQA MC, test: aokvqa, metric: mc}
  - {name: A-OKVQA DA, test: aokvqa, metric: da}
  - {name: MTIF val IFSR, test: mtif, metric: ifsr}
  - {name: MTIF val dependent turns, test: mtif, metric: acc, bucket: dependent}
