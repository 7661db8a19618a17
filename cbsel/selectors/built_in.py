"""The built-in selectors, the default first. They are named as entry points are, so that help need not load them."""

BUILT_IN = {
    "smallest": "cbsel.selectors.smallest.selector:SmallestMethod",
    "boruta": "cbsel.selectors.boruta.selector:BorutaMethod",
    "relevance": "cbsel.selectors.relevance.selector:RelevanceMethod",
    "null_importance": "cbsel.selectors.null_importance.selector:NullImportanceMethod",
    "vif": "cbsel.selectors.vif.selector:VIFMethod",
    "boruta_vif": "cbsel.selectors.chain:BorutaThenVIF",
    "chain": "cbsel.selectors.chain:ChainMethod",
    "rfe": "cbsel.selectors.rfe:RFEMethod",
    "permutation": "cbsel.selectors.permutation:PermutationMethod",
    "stability": "cbsel.selectors.stability:StabilityMethod",
    "iv": "cbsel.selectors.information_value:InformationValueMethod",
    "drift": "cbsel.selectors.drift:DriftMethod",
    "fixed": "cbsel.selectors.fixed:FixedMethod",
}
