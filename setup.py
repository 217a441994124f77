"""All else is in pyproject.toml, which cannot both find packages and move one."""

from setuptools import find_namespace_packages, setup

setup(
    packages=[*find_namespace_packages(include=["camvr", "camvr.*"], exclude=["*.__pycache__"]), "camvr.recipes"],
    package_dir={"camvr.recipes": "recipes"},
)
