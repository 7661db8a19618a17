"""The built-in selectors, the default first. They are named as entry points are, so that help need not load them."""

BUILT_IN = {
    "boruta": "cbsel.selectors.boruta.selector:BorutaCatBoost",
    "smallest": "cbsel.selectors.smallest.selector:SmallestSet",
    "relevance": "cbsel.selectors.relevance.selector:RelevanceTest",
    "null_importance": "cbsel.selectors.null_importance.selector:NullImportance",
    "vif": "cbsel.selectors.vif.selector:CatBoostVIF",
    "boruta_vif": "cbsel.selectors.chain:BorutaThenVIF",
    "chain": "cbsel.selectors.chain:Chain",
    "rfe": "cbsel.selectors.rfe:CatBoostRFE",
    "permutation": "cbsel.selectors.permutation:PermutationImportance",
    "stability": "cbsel.selectors.stability:StabilitySelection",
    "iv": "cbsel.selectors.information_value:InformationValue",
    "drift": "cbsel.selectors.drift:DriftScreen",
    "fixed": "cbsel.selectors.fixed:FixedList",
}
