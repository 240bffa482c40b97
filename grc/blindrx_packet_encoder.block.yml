id: blindrx_packet_encoder
label: Packet Encoder
category: '[Blind RX]/Transmit'

parameters:
-   id: link
    label: Link
    dtype: raw
    default: blindrx.Link.load('paper')

inputs:
-   label: bytes
    domain: stream
    dtype: byte

outputs:
-   label: layer
    domain: stream
    dtype: complex
    multiplicity: ${ link.layers }

asserts:
- ${ link.layers >= 1 }

templates:
    imports: from gnuradio import blindrx
    make: blindrx.packet_encoder(${link})

documentation: |-
    Turns payload bytes into constellation symbols: CRC, code, rate matching, scrambling and mapping. Each packet takes the link's payload, one user's after the other's, and there is one output for each layer.

    Packets count from 0, or from a packet_number tag. On an LTE link that number sets the subframe.

file_format: 1
