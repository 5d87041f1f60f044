import pytest
from click.testing import CliRunner

from taskmill.cli import main
from tests.deploy import tools
from tests.support.iam import template


@pytest.fixture(scope="session")
def with_sam():
    tools.need(template.has_sam(), "sam: run `make tools`")


@pytest.fixture(scope="session")
def stack(with_sam):
    """With every parameter at its default."""
    return template.Stack()


@pytest.fixture(scope="session")
def built(with_sam, tmp_path_factory):
    folder = tmp_path_factory.mktemp("core") / "build"
    tools.run("make", "sam-build", f"SAM_BUILD={folder}")
    return folder


@pytest.fixture(scope="session")
def app(tmp_path_factory):
    """What `taskmill init` writes."""
    folder = tmp_path_factory.mktemp("init") / "my app"
    result = CliRunner().invoke(main, ["init", str(folder)])
    assert result.exit_code == 0, result.output
    return folder


@pytest.fixture(scope="session")
def built_app(with_sam, app):
    tools.sam("build", cwd=app)
    return app / ".aws-sam" / "build"
