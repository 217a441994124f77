# The MAQIU paper's settings, for two GPUs. What it leaves out follows the authors' code. This has never been run.
#   camvr data build visdial --annotations visdial_1.0_train.json --images coco --out data/visdial/train.jsonl
#   deepspeed --num_gpus 2 recipes/train_maqiu.py --config recipes/search/blip_visdial.yaml --deepspeed recipes/deepspeed/zero2.json
# For the authors' code to the letter, add: --hard_negatives 1000 --gather_negatives false --recall_caption true
encoder: Salesforce/blip-itm-large-coco
train_data: data/visdial/train.jsonl
val_share: 0.02 # VisDial's val dialogues are the test set, so the checkpoint is chosen on these
output_dir: runs/maqiu-blip

zero_shot_start: false
clauses: false
memory_tokens: 36
recall_count: 2
recall_from: 3
visual_history: 100
temperature: 0.03

train_text_encoder: true
learning_rate: 1.25e-5
weight_decay: 0.01
module_learning_rate: 1.0e-4
module_weight_decay: 1.0e-4
decay_per_epoch: 0.93
max_grad_norm: 0.0
num_train_epochs: 36
per_device_train_batch_size: 128
bf16: true
seed: 42
logging_steps: 50
