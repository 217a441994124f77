# Makes the head that ships in camvr/retrieval/maqiu/shipped, in four minutes on one core once the photos are encoded.
# coco_boxes holds 1,400 photos of COCO val2017 with their boxes.
#   rounds() { camvr data build rounds --annotations coco_boxes/instances_$1.json --images coco_boxes/$1 --out data/rounds/$1.json "${@:2}"; }
#   rounds train --dialogues 20 --take_backs 0.08
#   rounds val --dialogues 5
#   rounds test --dialogues 5 --wordings eval/benchmarks/search_wordings.yaml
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
