id: variable_blindrx_turbo_fec_decoder
label: Turbo Decoder Definition
category: '[Blind RX]/Coding'
flags: [show_id]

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
-   id: copies
    label: Threads
    dtype: int
    default: '1'
value: ${ blindrx.turbo_fec_decoder(block_size, iterations=iterations) }

asserts:
- ${ 40 <= block_size <= 6144 }
- ${ block_size % (8 if block_size < 512 else 16 if block_size < 1024 else 32 if block_size < 2048 else 64) == 0 }
- ${ 1 <= iterations <= 1000 }
- ${ copies >= 1 }

templates:
    imports: from gnuradio import blindrx
    var_make: |-
        % if str(copies) == "1":
        self.${id} = ${id} = blindrx.turbo_fec_decoder(${block_size}, iterations=${iterations}, crc=${crc})
        % else:
        self.${id} = ${id} = [blindrx.turbo_fec_decoder(${block_size}, iterations=${iterations}, crc=${crc}) for _ in range(${copies})]
        % endif

documentation: |-
    LTE's turbo decoder as an object for gr-fec's FEC Extended Decoder and FEC Async Decoder. It takes floats of any scale, positive for 1, so leave the puncture pattern at '11'. With a CRC, a block stops as soon as it passes and its CRC bits are removed. The Turbo Decoder block also reports the CRC's result, and is faster because it decodes several blocks at once.

    K is one of LTE's 188 sizes: from 40 in steps of 8, from 512 in steps of 16, from 1024 in steps of 32, and from 2048 to 6144 in steps of 64.

    More than one thread makes a list of objects, for the threaded modes of FEC Extended Decoder.

file_format: 1
