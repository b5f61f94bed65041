from quintaquark.baselines.quinta.networks.torch_modules import LineNetwork as LineNetwork
