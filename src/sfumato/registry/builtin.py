"""The methods that ship with sfumato: where each one's class is, under sfumato.methods, and what it is."""

BUILTIN = {
    "dropout": ("dropout:Dropout", "Monte Carlo dropout with a grid search"),
    "pbp-mv": ("pbp_mv:PbpMv", "probabilistic backpropagation, matrix-variate"),
    "ensembles": ("ensembles:Ensembles", "five Gaussian networks"),
    "mdn": ("mdn:Mdn", "mixture density network"),
    "mdn-bnn": ("mdn:MdnBnn", "mixture density network, Gaussian weights"),
    "wcrps": ("wcrps:Wcrps", "sampling network, weighted CRPS"),
    "wcrps-e": ("wcrps:WcrpsEnsemble", "five wcrps networks"),
    "crps": ("wcrps:Crps", "wcrps without weights"),
    "wcrps-mh": ("wcrps:MultiHead", "wcrps with 20 heads"),
    "wcrps-lmh": ("wcrps:LayeredMultiHead", "wcrps with 10 groups of 20 heads"),
    "wcrps-plus": ("plus.method:WcrpsPlus", "cross-validated mix of sampling networks"),
    "pool": ("pool.method:Pool", "mixture of wcrps-plus and the next three, weighted out of fold"),
    "boosting": ("pool.boosting:Boosting", "boosted trees and their out-of-fold errors"),
    "forest": ("pool.forest:Forest", "extra trees and the targets in their leaves"),
    "process": ("pool.process:Process", "Gaussian process and its out-of-fold errors"),
    "marginal": ("marginal:Marginal", "the training targets, features ignored"),
}
PEERS = {
    "ngboost": ("peers.ngboost:NgBoost", "NGBoost with a Gaussian output"),
    "catboost": ("peers.catboost:CatBoost", "CatBoost with a held-out variance"),
    "gp": ("peers.gp:GaussianProcess", "exact Gaussian process, ARD Matern 5/2"),
    "realmlp": ("peers.realmlp:RealMlp", "RealMLP at its defaults, predicting 50 quantiles"),
    "quantile-forest": ("peers.quantile_forest:QuantileForest", "quantile regression forest"),
    "catboost-quantiles": ("peers.catboost_quantiles:CatBoostQuantiles", "CatBoost, predicting 23 quantiles"),
    "tabpfn": ("peers.tabpfn:TabPfn", "TabPFN, pretrained"),
    "tabicl": ("peers.tabicl:TabIcl", "TabICL, pretrained"),
}
POOL = "pool"
ALIASES = {"wcps": "wcrps-e"}
