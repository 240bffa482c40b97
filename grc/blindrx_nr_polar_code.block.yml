id: variable_blindrx_nr_polar_code
label: NR Polar Code
category: '[Blind RX]/Coding'
flags: [show_id]

parameters:
-   id: channel
    label: Channel
    dtype: string
    default: dci
    options: [bch, dci, uci]
    option_labels: [BCH, DCI, UCI]
-   id: payload_bits
    label: Payload Bits (A)
    dtype: int
    default: '39'
    hide: ${ 'all' if channel == 'bch' else 'none' }
-   id: sent_bits
    label: Sent Bits (E)
    dtype: int
    default: '216'
    hide: ${ 'all' if channel == 'bch' else 'none' }
-   id: rnti
    label: RNTI
    dtype: int
    default: '0'
    hide: ${ 'none' if channel == 'dci' else 'all' }
-   id: c_init
    label: Scrambler Seed
    dtype: raw
    default: None
-   id: block_index
    label: SS Block Index
    dtype: int
    default: '0'
    hide: ${ 'part' if channel == 'bch' else 'all' }
value: ${ blindrx.nr_polar_code('bch') if channel == 'bch' else blindrx.nr_polar_code(channel, payload_bits, sent_bits) }

asserts:
- ${ 0 <= rnti < 65536 }
- ${ c_init is None or 0 <= c_init < 2**31 }
- ${ 0 <= block_index < 8 }

templates:
    imports: from gnuradio import blindrx
    var_make: |-
        % if 'bch' in str(channel):
        self.${id} = ${id} = blindrx.nr_polar_code('bch', c_init=${c_init}, block_index=${block_index})
        % elif 'dci' in str(channel):
        self.${id} = ${id} = blindrx.nr_polar_code('dci', ${payload_bits}, ${sent_bits}, rnti=${rnti}, c_init=${c_init})
        % else:
        self.${id} = ${id} = blindrx.nr_polar_code('uci', ${payload_bits}, ${sent_bits}, c_init=${c_init})
        % endif

documentation: |-
    A polar chain of 5G NR (TS 38.212), from the CRC to the scrambler, for the polar encoders and decoders: give them this block's ID, and the decoder a list of 8.

    A DCI has 12 to 140 payload bits, and UCI 12 to 1706. A BCH has 32, and sends 864. Scrambler Seed is the Gold sequence's c_init, or None for no scrambling.

file_format: 1
