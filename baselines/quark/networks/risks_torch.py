from quintaquark.baselines.quark.networks.torch_modules import RiskNetwork as RiskNetwork
