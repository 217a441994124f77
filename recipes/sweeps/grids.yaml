# The paper's Table 3: how fine the focus map is.
#   camvr sweep --config recipes/sweeps/grids.yaml --data data --out runs/paper --num_gpus 8
format_version: 1
title: Focus grids, on LLaVA-1.5-13B + VCMU
notes:
  - Choose a setting by the MTIF val columns. The other sweeps report on these VisDial and A-OKVQA splits.

recipe: recipes/configs/llava_1_5_13b.yaml
train:
  train_data: [visdial_train.jsonl, aokvqa_train.jsonl, {path: mtif/train.jsonl, random_crop: false}]
  per_device_train_batch_size: 1 # MTIF has dialogues of 24 turns; the global batch stays 32

tests:
  visdial: {data: visdial_val.jsonl, metrics: [cider, spice, ccs]}
  aokvqa: {data: aokvqa_val.jsonl, metrics: [acc], task: aokvqa}
  mtif: {data: mtif/val.jsonl, metrics: [acc, ifsr]} # a setting is chosen here, so not the test split

rows:
  - {name: No focus, train: {use_focus: false}}
  - {name: One global weight, train: {focus_grid: global}}
  - {name: 7 x 7, train: {focus_grid: 7}}
  - {name: 14 x 14, train: {focus_grid: 14}}
  - {name: 28 x 28, train: {focus_grid: 28}}

columns:
  - {name: VisDial CIDEr, test: visdial, metric: cider}
  - {name: VisDial SPICE, test: visdial, metric: spice}
  - {name: VisDial CCS, test: visdial, metric: ccs}
  - {name: A-OKVQA MC, test: aokvqa, metric: mc}
  - {name: A-OKVQA DA, test: aokvqa, metric: da}
  - {name: MTIF val IFSR, test: mtif, metric: ifsr}
  - {name: MTIF val dependent turns, test: mtif, metric: acc, bucket: dependent}
