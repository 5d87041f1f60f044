"""Print a SAM template as the plain CloudFormation that AWS makes of it.

    .tools/sam/bin/python sam/transform.py TEMPLATE [Parameter=value ...]

`sam validate --lint` sees neither the generated roles nor circular references.
"""

import json
import sys
from pathlib import Path

from boto3 import Session
from samtranslator.parser.parser import Parser
from samtranslator.translator.translator import Translator
from samtranslator.yaml_helper import yaml_parse


def transform(path: Path, parameters: dict[str, str]) -> dict[str, object]:
    template = yaml_parse(path.read_text())
    # The transform runs after `sam deploy` has uploaded the code.
    resources = (resource["Properties"] for resource in template["Resources"].values())
    for properties in (*resources, *template.get("Globals", {}).values()):
        for name in properties.keys() & {"CodeUri", "ContentUri"}:
            properties[name] = "s3://artifacts/code.zip"
    translator = Translator({}, Parser(), boto_session=Session(region_name="us-east-1"))
    return translator.translate(template, parameters)


if __name__ == "__main__":
    overrides = dict(argument.split("=", 1) for argument in sys.argv[2:])
    json.dump(transform(Path(sys.argv[1]), overrides), sys.stdout, indent=1)
