id: variable_blindrx_turbo_fec_encoder
label: Turbo Encoder Definition
category: '[Blind RX]/Coding'
flags: [show_id]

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
-   id: copies
    label: Threads
    dtype: int
    default: '1'
value: ${ blindrx.turbo_fec_encoder(block_size) }

asserts:
- ${ 40 <= block_size <= 6144 }
- ${ block_size % (8 if block_size < 512 else 16 if block_size < 1024 else 32 if block_size < 2048 else 64) == 0 }
- ${ copies >= 1 }

templates:
    imports: from gnuradio import blindrx
    var_make: |-
        % if str(copies) == "1":
        self.${id} = ${id} = blindrx.turbo_fec_encoder(${block_size}, crc=${crc})
        % else:
        self.${id} = ${id} = [blindrx.turbo_fec_encoder(${block_size}, crc=${crc}) for _ in range(${copies})]
        % endif

documentation: |-
    LTE's turbo encoder as an object for gr-fec's FEC Extended Encoder and FEC Async Encoder. Each block gives its streams d0, d1 and d2 in turn. A CRC is appended to each payload and counts towards K.

    K is one of LTE's 188 sizes: from 40 in steps of 8, from 512 in steps of 16, from 1024 in steps of 32, and from 2048 to 6144 in steps of 64.

    More than one thread makes a list of objects, for the threaded modes of FEC Extended Encoder.

file_format: 1
