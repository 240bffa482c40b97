id: blindrx_turbo_encoder
label: Turbo Encoder
category: '[Blind RX]/Coding'

parameters:
-   id: block_size
    label: Block Size (K)
    dtype: int
    default: '6144'
-   id: crc
    label: CRC
    dtype: enum
    default: "''"
    options: ["''", "'crc24a'", "'crc24b'", "'crc24c'", "'crc16'", "'crc32'"]
    option_labels: [None, CRC24A, CRC24B, CRC24C, CRC16, CRC32]

inputs:
-   domain: stream
    dtype: byte

outputs:
-   domain: stream
    dtype: byte

asserts:
- ${ 40 <= block_size <= 6144 }
- ${ block_size % (8 if block_size < 512 else 16 if block_size < 1024 else 32 if block_size < 2048 else 64) == 0 }

templates:
    imports: from gnuradio import blindrx
    make: blindrx.turbo_encoder(${block_size}, crc=${crc})

documentation: |-
    The rate-1/3 turbo encoder of LTE. Bits come in and go out one a byte. Each block gives its streams d0, d1 and d2 in turn, 3 (K + 4) bits in all.

    K is one of LTE's 188 sizes: from 40 in steps of 8, from 512 in steps of 16, from 1024 in steps of 32, and from 2048 to 6144 in steps of 64.

    A CRC is appended to each payload and counts towards K. Tags move to the first bit of their block. Bits that end the stream short of a whole payload are not encoded.

file_format: 1
