# The paper's ablations at a size for a CPU.
#   camvr data build mtif --suite basic --out runs/mtif --dialogues 96 --val_dialogues 24 --test_dialogues 1 --train_scenes 16
#   camvr sweep --config recipes/sweeps/two_cores.yaml --data runs --out runs/two-cores
format_version: 1
title: The modules, slots and grids, on SmolVLM-256M
notes:
  - Every row has 20 steps of two dialogues, on MTIF's basic suite, and is scored on its val split.

recipe: recipes/configs/smolvlm_256m_mtif.yaml
train: {train_data: mtif/train.jsonl, max_steps: 20, teacher_share: 0, independent_turn_share: 0.1, save_steps: 20}

tests:
  mtif: {data: mtif/val.jsonl, metrics: [acc], turns: dependent, max_new_tokens: 4}

rows:
  - name: Memory and focus
  - {name: "No memory, with text history", train: {use_memory: false, history_window: null}}
  - {name: No focus, train: {use_focus: false}}
  - {name: 4 slots, train: {memory_slots: 4}}
  - {name: One global weight, train: {focus_grid: global}}
  - {name: 7 x 7, train: {focus_grid: 7}}
  - {name: 28 x 28, train: {focus_grid: 28}}
  - name: The paper to the letter
    train:
      {recall_tokens: 0, memory_slots: 256, memory_from: null, write_answers: false, initial_memory: zeros,
       focus_gate: true, focus_norm: batch}

columns:
  - {name: Dependent turns, test: mtif, metric: acc, bucket: dependent}
