# The paper's Table 4: scores as a dialogue goes on. After main.yaml, it has nothing left to run.
#   camvr sweep --config recipes/sweeps/turns.yaml --data data --out runs/paper --num_gpus 8
format_version: 1
title: Scores by turn
notes:
  - Stock rows were not taught these data sets' answer formats, so judge CAMVR against the fine-tuned rows.
  - MTIF opens with a setup, answered "OK.". No instruction ends there, so turn 1 has only the success of that step.

recipe: recipes/configs/llava_1_5_13b.yaml
train:
  train_data: [visdial_train.jsonl, aokvqa_train.jsonl, {path: mtif/train.jsonl, random_crop: false}]
  per_device_train_batch_size: 1 # MTIF has dialogues of 24 turns; the global batch stays 32

tests:
  visdial: {data: visdial_val.jsonl, metrics: [cider, spice, ccs]}
  mtif: {data: mtif/test.jsonl, metrics: [acc, ifsr]}

rows:
  - {name: "LLaVA-1.5-13B, stock", model: llava-hf/llava-1.5-13b-hf}
  - {name: "Qwen-VL-Chat-7B, stock", model: Qwen/Qwen-VL-Chat}
  - name: LLaVA-1.5-13B, fine-tuned
    train: {use_memory: false, use_focus: false, history_window: null}
  - name: LLaVA-1.5-13B + CAMVR

columns:
  - {name: VisDial CCS turn 1, test: visdial, metric: ccs, bucket: turn_1}
  - {name: VisDial CCS turns 2-3, test: visdial, metric: ccs, bucket: turn_2_3}
  - {name: VisDial CCS turns 4+, test: visdial, metric: ccs, bucket: turn_4_plus}
  - {name: MTIF step at turn 1, test: mtif, metric: ifsr_step, bucket: turn_1}
  - {name: MTIF IFSR turns 2-3, test: mtif, metric: ifsr, bucket: turn_2_3}
  - {name: MTIF IFSR turns 4+, test: mtif, metric: ifsr, bucket: turn_4_plus}
