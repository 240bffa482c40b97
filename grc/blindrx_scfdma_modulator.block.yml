id: blindrx_scfdma_modulator
label: SC-FDMA Modulator
category: '[Blind RX]/Transmit'

parameters:
-   id: link
    label: Link
    dtype: raw
    default: blindrx.Link.load('paper')

inputs:
-   label: layer
    domain: stream
    dtype: complex
    multiplicity: ${ link.layers }

outputs:
-   label: out
    domain: stream
    dtype: complex
    multiplicity: ${ link.layers }

asserts:
- ${ link.layers >= 1 }

templates:
    imports: from gnuradio import blindrx
    make: blindrx.scfdma_modulator(${link})

documentation: |-
    DFT spreading, pilots, subcarrier mapping and cyclic prefix. Packets come out back to back, with no preamble, and the layers' powers add up to 1.

file_format: 1
