from quintaquark.baselines.quark.networks.torch_modules import GridNetwork as GridNetwork
