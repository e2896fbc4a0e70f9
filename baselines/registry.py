"""The models by name. Each is imported only when it is asked for."""

from pkgutil import resolve_name

from baselines.training.recipe import AnyRecipe
from evaluator.messages import Refusal, quote

RECIPES: dict[str, str] = {
    "lip-reader": "baselines.lip_reader.recipe:LipReaderRecipe",
    "av-bilstm": "baselines.dysarthria.recipes:BiLstmRecipe",
    "av-conformer": "baselines.dysarthria.recipes:ConformerRecipe",
    "falcon": "baselines.falcon.recipe:FalconRecipe",
    "syncnet": "baselines.syncnet.recipe:SyncNetRecipe",
}


def find_recipe(name: str) -> type[AnyRecipe]:
    if name not in RECIPES:
        template = "There is no model %(name)s. Choose from: %(names)s."
        raise Refusal("unknown_model", template, name=quote(name), names=", ".join(RECIPES))
    recipe: type[AnyRecipe] = resolve_name(RECIPES[name])
    return recipe
