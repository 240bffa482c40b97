id: variable_blindrx_grants
label: LTE Grants
category: '[Blind RX]'
flags: [show_id]

parameters:
-   id: cell
    label: Cell
    dtype: raw
    default: "blindrx.Cell({'frame': 'lte', 'bandwidth_prb': 25})"
-   id: table
    label: Grant Table
    dtype: file_open
    default: ''
-   id: subframes
    label: Random Subframes
    dtype: int
    default: '1000'
    hide: ${ 'all' if table else 'none' }
-   id: seed
    label: Seed
    dtype: int
    default: '0'
    hide: ${ 'all' if table else 'part' }
value: ${ blindrx.GrantTable.load(cell, table) if table else blindrx.GrantTable.random(cell, subframes, seed) }

templates:
    imports: from gnuradio import blindrx
    var_make: self.${id} = ${id} = blindrx.GrantTable.load(${cell}, ${table}) if ${table} else blindrx.GrantTable.random(${cell}, ${subframes}, ${seed})

documentation: |-
    A variable that holds an LTE cell and its grants, for the Cell Receiver and the Cell Source. Cell is the path of a cell file in quotes, or a blindrx.Cell. Grant Table is a CSV file. Without one, a seeded random scheduler makes the grants.

    With the ID grants, the sample rate is grants.cell.sample_rate, and grants.cell is the Link of a Recording Source.

file_format: 1
