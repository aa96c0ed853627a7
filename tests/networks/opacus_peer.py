"""ResTransNet in the form that suits Opacus best, and Opacus's private step on it."""

import copy

import torch
from opacus import PrivacyEngine
from torch import nn
from torch.utils.data import DataLoader

MODES = ("hooks", "ew", "ghost", "functorch")


class _Embedded(nn.Module):
    """Opacus has fast rules for embeddings, and none for bare parameters."""

    def __init__(self, tokens):
        super().__init__()
        self.class_token = nn.Embedding.from_pretrained(tokens.class_token[0].detach(), False)
        self.positions = nn.Embedding.from_pretrained(tokens.positions[0].detach(), False)

    def forward(self, patches):
        places = torch.arange(1 + patches.shape[1], device=patches.device).repeat(len(patches), 1)
        return torch.cat([self.class_token(places[:, :1]), patches], 1) + self.positions(places)


def opacus_step(network, mode, *, clip_norm, noise, batch_size, mixed_precision=False, **sgd):
    """A function that steps on views and labels, and the parameters that it moves."""
    network = copy.deepcopy(network)
    network.trunk.tokens = _Embedded(network.trunk.tokens)
    for module in network.modules():
        if isinstance(module, nn.ReLU):
            module.inplace = False
    parameters, criterion = list(network.parameters()), nn.BCEWithLogitsLoss()
    model, optimizer, *rest = PrivacyEngine(accountant="rdp").make_private(
        module=network,
        optimizer=torch.optim.SGD(parameters, fused=True, **sgd),
        criterion=criterion,
        data_loader=DataLoader(range(batch_size), batch_size),
        noise_multiplier=noise,
        max_grad_norm=clip_norm,
        poisson_sampling=False,
        grad_sample_mode=mode,
    )
    criterion = rest[0] if mode == "ghost" else criterion

    def step(views, labels):
        with torch.autocast(views.device.type, torch.bfloat16, mixed_precision):
            logits = model(views)
        criterion(logits.float(), labels).backward()
        optimizer.step()
        optimizer.zero_grad(set_to_none=True)

    return step, parameters
