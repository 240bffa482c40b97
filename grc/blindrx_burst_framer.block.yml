id: blindrx_burst_framer
label: Burst Framer
category: '[Blind RX]/Transmit'

parameters:
-   id: link
    label: Link
    dtype: raw
    default: blindrx.Link.load('paper')
-   id: amplitude
    label: Amplitude
    dtype: real
    default: '0.2'

inputs:
-   label: in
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
- ${ 0 < amplitude <= 1 }

templates:
    imports: from gnuradio import blindrx
    make: blindrx.burst_framer(${link}, ${amplitude})

documentation: |-
    Puts a preamble before each packet of the SC-FDMA Modulator and half a symbol of silence after it, so that Burst Sync can find it. LTE subframes need neither, and stay back to back.

    Amplitude is each output's RMS value. Tags move to the first sample of their burst.

file_format: 1
