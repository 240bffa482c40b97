id: blindrx_polar_encoder
label: Polar Encoder
category: '[Blind RX]/Coding'

parameters:
-   id: code
    label: Code
    dtype: raw
    default: blindrx.PolarCode.design(1024, 512)

inputs:
-   domain: stream
    dtype: byte

outputs:
-   domain: stream
    dtype: byte

asserts:
- ${ code is not None }

templates:
    imports: from gnuradio import blindrx
    make: blindrx.polar_encoder(${code})

documentation: |-
    Payload bits in and codewords out, one bit a byte. Code is the ID of a Polar Code block, or any blindrx.PolarCode. Its CRC is appended here. Tags move to the first bit of their word.

file_format: 1
