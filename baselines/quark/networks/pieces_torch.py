from quintaquark.baselines.quark.networks.torch_modules import PieceNetwork as PieceNetwork
