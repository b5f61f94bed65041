from quintaquark.baselines.quinta.networks.torch_modules import GraphNetwork as GraphNetwork
