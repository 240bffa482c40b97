id: variable_blindrx_polar_fec_encoder
label: Polar Encoder Definition
category: '[Blind RX]/Coding'
flags: [show_id]

parameters:
-   id: code
    label: Code
    dtype: raw
    default: blindrx.PolarCode.design(1024, 512)
-   id: copies
    label: Threads
    dtype: int
    default: '1'
value: ${ blindrx.polar_fec_encoder(code) }

asserts:
- ${ copies >= 1 }

templates:
    imports: from gnuradio import blindrx
    var_make: |-
        % if str(copies) == "1":
        self.${id} = ${id} = blindrx.polar_fec_encoder(${code})
        % else:
        self.${id} = ${id} = [blindrx.polar_fec_encoder(${code}) for _ in range(${copies})]
        % endif

documentation: |-
    A polar encoder as an object for gr-fec's FEC Extended Encoder and FEC Async Encoder.

    Code is the ID of a Polar Code block, or any blindrx.PolarCode. More than one thread makes a list of objects, for the threaded modes of FEC Extended Encoder.

file_format: 1
