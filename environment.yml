# conda env create -f environment.yml
# The libraries come through pip, so that they are the versions that the tests ran on.
name: metax-bench
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.13
  - pip
  - pip:
      - -c constraints.txt
      - -e .[lab,mcp,cluster,tpc]
