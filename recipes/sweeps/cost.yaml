# The paper's Table 5: latency, parameters and memory. It needs one GPU, and neither data nor training.
#   camvr sweep --config recipes/sweeps/cost.yaml --out runs/paper
format_version: 1
title: The modules' cost, on LLaVA-1.5-13B
notes:
  - The modules are untrained, so they change no token, and every row reuses its KV cache. A trained gate would prevent that.

recipe: recipes/configs/llava_1_5_13b.yaml
cost: {turns: 10, new_tokens: 16, repeats: 20, warmup: 2}

rows:
  - name: Base, with text history
    train: {use_memory: false, use_focus: false, history_window: null}
  - name: Base + VCMU
    train: {use_focus: false}
  - name: Base + AVFG, with text history
    train: {use_memory: false, history_window: null}
  - name: Base + VCMU + AVFG

columns:
  - {name: First turn (ms), cost: first_turn_ms}
  - {name: Later turns (ms), cost: later_turn_ms}
  - {name: Last turn (ms), cost: last_turn_ms}
  - {name: Trainable parameters, cost: trainable_parameters}
  - {name: Added parameters, cost: added_parameters}
  - {name: All parameters, cost: total_parameters}
  - {name: State (MB), cost: state_mb}
  - {name: Peak memory (GB), cost: peak_memory_gb}
