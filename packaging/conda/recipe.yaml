# rattler-build build --recipe packaging/conda -c conda-forge
package:
  name: gnuradio-blindrx
  version: 0.2.0

source:
  path: ../..

build:
  number: 0
  script: python -m pip install . --no-build-isolation --no-deps

requirements:
  build:
    - ${{ compiler('c') }}
    - ${{ compiler('cxx') }}
    - cmake
    - ninja
    - pkg-config
  host:
    - python 3.10.*
    - pip
    - scikit-build-core >=1.1
    - gnuradio-core 3.10.12.*
    - libboost-devel
    - numpy
    - pybind11
    - fftw
    - libhwy
    - eigen
  run:
    - python
    - click >=8.1
    - gnuradio-uhd
    - matplotlib-base
    - msgspec >=0.18
    - numpy
    - pytorch
    - pysoundfile
    - rich
    - safetensors
    - scipy
    - sigmf >=1.4
    - threadpoolctl
    - tomli
    - tomli-w

tests:
  - script:
      - blindrx demo

about:
  summary: A routed iterative SC-FDMA receiver, and blind recognition of polar codes
  license: GPL-3.0-or-later
  license_file: LICENSE
