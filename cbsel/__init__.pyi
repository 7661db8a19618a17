from .analyses import analyze as analyze
from .core.errors import CbselWarning as CbselWarning
from .core.errors import InputError as InputError
from .core.result import Description as Description
from .core.result import Plot as Plot
from .core.result import SelectionResult as SelectionResult
from .core.settings import setting as setting
from .core.table import Table as Table
from .datasets.demo import demo_data as demo_data
from .engine import Engine as Engine
from .engine import Fit as Fit
from .job.keywords import run as run
from .job.model import CatBoostModel as CatBoostModel
from .job.run import Run as Run
from .job.run import load_run as load_run
from .selectors.base import Selector as Selector
from .selectors.boruta.selector import BorutaCatBoost as BorutaCatBoost
from .selectors.chain import Chain as Chain
from .selectors.drift import DriftScreen as DriftScreen
from .selectors.null_importance.selector import NullImportance as NullImportance
from .selectors.permutation import PermutationImportance as PermutationImportance
from .selectors.relevance.selector import RelevanceTest as RelevanceTest
from .selectors.rfe import CatBoostRFE as CatBoostRFE
from .selectors.smallest.selector import SmallestSet as SmallestSet
from .selectors.stability import StabilitySelection as StabilitySelection
from .selectors.vif.selector import CatBoostVIF as CatBoostVIF

__version__: str
