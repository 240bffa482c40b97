id: variable_blindrx_polar_fec_decoder
label: Polar Decoder Definition
category: '[Blind RX]/Coding'
flags: [show_id]

parameters:
-   id: code
    label: Code
    dtype: raw
    default: blindrx.PolarCode.design(1024, 512)
-   id: list_size
    label: List Size
    dtype: int
    default: '1'
-   id: adaptive
    label: Adaptive
    dtype: bool
    default: 'True'
    hide: ${ 'part' if list_size > 1 else 'all' }
-   id: copies
    label: Threads
    dtype: int
    default: '1'
value: ${ blindrx.polar_fec_decoder(code) }

asserts:
- ${ 1 <= list_size <= 32 }
- ${ copies >= 1 }

templates:
    imports: from gnuradio import blindrx
    var_make: |-
        % if str(copies) == "1":
        self.${id} = ${id} = blindrx.polar_fec_decoder(${code}, list_size=${list_size}, adaptive=${adaptive})
        % else:
        self.${id} = ${id} = [blindrx.polar_fec_decoder(${code}, list_size=${list_size}, adaptive=${adaptive}) for _ in range(${copies})]
        % endif

documentation: |-
    A polar decoder as an object for gr-fec's FEC Extended Decoder and FEC Async Decoder. It takes floats of any scale, positive for 1. The Polar Decoder block also reports the CRC's result, and is faster because it decodes several words at once.

    Code is the ID of a Polar Code block, or any blindrx.PolarCode. More than one thread makes a list of objects, for the threaded modes of FEC Extended Decoder.

file_format: 1
