# The head that ships, in camvr/retrieval/maqiu/shipped. It trains on a CPU. docs/maqiu.md has the commands for its data.
#   camvr train-search --config recipes/search/shipped.yaml
encoder: google/siglip-base-patch16-224
train_data: data/rounds/train.json
images: coco_boxes/train
val_data: data/rounds/val.json
val_images: coco_boxes/val
output_dir: runs/maqiu-shipped

memory_tokens: 8
memory_dim: 64
write: gated
dropout: 0.0
phrase_words: 6 # it has met no real descriptions, so it leaves them as the encoder gives them
denial_weight: 11
temperature: 0.015

module_learning_rate: 4.0e-3
module_weight_decay: 1.0
lr_scheduler_type: cosine
warmup_steps: 10
max_steps: 300
per_device_train_batch_size: 64
per_device_eval_batch_size: 64
eval_steps: 300
logging_steps: 25
