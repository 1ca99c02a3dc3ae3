"""Trains a very small ACT on a dataset's states, on one core. Usage: train.py DATASET CHECKPOINT"""

import sys
from pathlib import Path

import torch
from lerobot.configs import FeatureType, NormalizationMode, PolicyFeature
from lerobot.datasets import LeRobotDataset, LeRobotDatasetMetadata
from lerobot.policies import make_pre_post_processors
from lerobot.policies.act.configuration_act import ACTConfig
from lerobot.policies.act.modeling_act import ACTPolicy

# ACT wants a picture or an environment's state. The dataset's state ends with the goal, so it serves as both.
STATE, SCENE = "observation.state", "observation.environment_state"
CHUNK, UPDATES, BATCH = 12, 1500, 32

root, checkpoint = map(Path, sys.argv[1:])
torch.set_num_threads(1)
torch.manual_seed(0)
meta = LeRobotDatasetMetadata(f"local/{root.name}", root)
dataset = LeRobotDataset(meta.repo_id, root, delta_timestamps={"action": [i / meta.fps for i in range(CHUNK)]})
config = ACTConfig(
    input_features={SCENE: PolicyFeature(FeatureType.ENV, meta.shapes[STATE])},
    output_features={"action": PolicyFeature(FeatureType.ACTION, meta.shapes["action"])},
    normalization_mapping=dict.fromkeys(("ENV", "ACTION"), NormalizationMode.MIN_MAX),
    chunk_size=CHUNK,
    n_action_steps=CHUNK,
    dim_model=32,
    n_heads=2,
    dim_feedforward=64,
    n_encoder_layers=1,
    use_vae=False,
    dropout=0,
    device="cpu",
)
policy = ACTPolicy(config)
stats = {SCENE: meta.stats[STATE], "action": meta.stats["action"]}
before, after = make_pre_post_processors(config, dataset_stats=stats)

frames = next(iter(torch.utils.data.DataLoader(dataset, batch_size=len(dataset))))
frames = before({STATE: frames[STATE], SCENE: frames[STATE], "action": frames["action"]})
# An episode ends at rest, so the padding that repeats its last action is worth learning too.
unpadded = torch.zeros(BATCH, CHUNK, dtype=torch.bool)
optimizer = torch.optim.AdamW(policy.parameters(), fused=True)
schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, total_steps=UPDATES)
for update in range(1, UPDATES + 1):
    rows = torch.randint(len(dataset), (BATCH,))
    loss, _ = policy({key: frames[key][rows] for key in (STATE, SCENE, "action")} | {"action_is_pad": unpadded})
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    schedule.step()
    if update % 250 == 0:
        print(f"update {update}: loss {loss.item():.4f}", flush=True)
for part in policy, before, after:
    part.save_pretrained(checkpoint)
