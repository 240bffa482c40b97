id: blindrx_scfdma_demodulator
label: SC-FDMA Demodulator
category: '[Blind RX]/Receive'

parameters:
-   id: link
    label: Link
    dtype: raw
    default: blindrx.Link.load('paper')
-   id: antennas
    label: Antennas
    dtype: int
    default: '2'

inputs:
-   label: in
    domain: stream
    dtype: complex
    multiplicity: ${ antennas }

outputs:
-   label: packets
    domain: stream
    dtype: byte
    vlen: ${ link.packet_size(antennas) }

asserts:
- ${ link.layers >= 1 }
- ${ 1 <= antennas <= 4 }

templates:
    imports: from gnuradio import blindrx
    make: blindrx.scfdma_demodulator(${link}, ${antennas})

documentation: |-
    Takes aligned packets, back to back and at any gain, to their subcarriers. One output item is one packet. A packet that is silent or has a sample that is not finite is marked, and fails.

    Packets count from 0, or from a packet_number tag on input 0. Every tag of input 0 travels with its packet. With an LTE Grants variable as Link, an item is the resource grid of a whole subframe.

file_format: 1
