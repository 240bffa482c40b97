id: blindrx_turbo_decoder
label: Turbo Decoder
category: '[Blind RX]/Coding'

parameters:
-   id: block_size
    label: Block Size (K)
    dtype: int
    default: '6144'
-   id: iterations
    label: Iterations
    dtype: int
    default: '6'
-   id: crc
    label: CRC
    dtype: enum
    default: "''"
    options: ["''", "'crc24a'", "'crc24b'", "'crc24c'", "'crc16'", "'crc32'"]
    option_labels: [None, CRC24A, CRC24B, CRC24C, CRC16, CRC32]
-   id: soft_type
    label: Input Type
    dtype: enum
    default: float
    options: [float, int8]
    option_labels: [Float, Signed byte]
    option_attributes:
        port: [float, byte]
    hide: part

inputs:
-   domain: stream
    dtype: ${ soft_type.port }

outputs:
-   domain: stream
    dtype: byte

asserts:
- ${ 40 <= block_size <= 6144 }
- ${ block_size % (8 if block_size < 512 else 16 if block_size < 1024 else 32 if block_size < 2048 else 64) == 0 }
- ${ 1 <= iterations <= 1000 }

templates:
    imports: from gnuradio import blindrx
    make: blindrx.turbo_decoder(${block_size}, iterations=${iterations}, crc=${crc}, soft_type='${soft_type}')

documentation: |-
    Decodes LTE's turbo code: 3 (K + 4) soft bits a block in, payload bits out, one a byte. Soft bits have any scale and are positive for 1. Zero or NaN marks a punctured bit.

    K is one of LTE's 188 sizes: from 40 in steps of 8, from 512 in steps of 16, from 1024 in steps of 32, and from 2048 to 6144 in steps of 64.

    With a CRC, a block stops as soon as it passes, its CRC bits are removed, and its first bit gets the tag crc_ok (true or false). Tags move to the first bit of their block.

file_format: 1
