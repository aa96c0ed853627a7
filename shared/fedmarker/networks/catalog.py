"""The networks that a study file can name. A new one is one file and one line here."""

from fedmarker.networks.architecture import Architecture
from fedmarker.networks.attention_cnn import AttentionCnn
from fedmarker.networks.baselines import DenseNet121, ResNet18, ResNet50, SENet154, ViT
from fedmarker.networks.dual_resnet import DualResNet18
from fedmarker.networks.restransnet import ResTransNet

NETWORKS: dict[str, type[Architecture]] = {
    "restransnet": ResTransNet,
    "attention_cnn": AttentionCnn,
    "resnet18": ResNet18,
    "resnet50": ResNet50,
    "densenet121": DenseNet121,
    "senet154": SENet154,
    "vit": ViT,
    "dual_resnet18": DualResNet18,
}
