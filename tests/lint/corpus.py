"""Good and poor descriptions, and padding, in each language that is judged. Model-written."""
# ruff: noqa: E501

from dataclasses import dataclass

from toolsift.authoring.lint.rule import example
from toolsift.catalog import Catalog, Server, Tool

PARTS = ("purpose", "guidelines", "limitations", "parameters")


@dataclass(frozen=True)
class Good:
    name: str
    parameter_names: str
    purpose: str
    guidelines: str
    parameters: str
    limitations: str
    gap: str = " "

    def tool(self, without=None):
        order = ("purpose", "guidelines", "parameters", "limitations")
        text = self.gap.join(getattr(self, part) for part in order if part != without)
        return tool(self.name, text, *self.parameter_names.split())


def tool(name, description, *parameters):
    return Tool.of("shop", example(name, description, **dict.fromkeys(parameters, "")))


def padded(description, padding, gap=" "):
    """At least five times as long."""
    return description + (gap + padding) * (1 + 4 * len(description) // len(padding))


def catalog(**servers):
    return Catalog(Server(name).with_definitions(tools) for name, tools in servers.items())


TWINS = [
    example("search_docs", "Search information."),
    example("search_tickets", "Search information."),
]

GOOD = [
    Good("find_orders", "since",
         "Find a customer's orders by status or date. Returns up to 5, newest first, with a cursor.",
         "Use when: the order id is not known.\nDo not use when: you have the id (get_order), or want to change an order.",
         "Parameters: since is a date, YYYY-MM-DD, in UTC.",
         "Limitations: the last 24 months only; no payment details.", "\n"),
    Good("get_forecast", "city days",
         "Gives the daily weather forecast for a city, with highs, lows and the chance of rain.",
         "It is the right choice when someone is planning ahead; for what is happening right now, get_conditions is better.",
         "Pass city as its English name, and days as a whole number from 1 to 7.",
         "Small villages are not covered, and there is no historical weather."),
    Good("delete_file", "path",
         "Delete one file from the workspace.",
         "Call this after the user confirms the removal. To clear a folder, use delete_folder.",
         "`path` is relative to the workspace root.",
         "This cannot be undone."),
    Good("send_email", "to body",
         "## Purpose\nSends a plain-text email and returns its message id.",
         "## When to use\n- The user has approved the draft\n## When not to use\n- Replying in a thread",
         "## Parameters\n- to: one recipient address\n- body: the message, without HTML",
         "## Limitations\n- No attachments", "\n\n"),
    Good("convert_currency", "amount target",
         "Converts euros into another currency at today's central bank rate and returns the sum and the rate.",
         "Reach for it to quote a price abroad, but not to move money.",
         "The amount is in euros, and target is a three-letter ISO code.",
         "Rates are refreshed once a day, so they may be out of date, and crypto is not supported."),
    Good("create_ticket", "title priority",
         "Opens a support ticket and returns its number.",
         "Best when a customer reports a fault that nobody has logged yet. If one is already open, add_comment is the one to call.",
         "title should be a one-line summary; priority runs from 1 (urgent) to 4.",
         "Only agents with write access can open tickets."),
    Good("get_time", "zone",
         "Returns the current time in a time zone, as ISO 8601.",
         "Use it before computing deadlines. Don't use it to convert a given time.",
         "zone: an IANA name such as Europe/Lisbon.",
         "It is accurate to one second at best and knows nothing of holidays."),
    Good("track_parcel", "code",
         "Look up where a parcel is and when it should arrive.",
         "Use this when a buyer asks about a late delivery.",
         "The code parameter is the 13-character number on the label.",
         "Works for domestic shipments only."),
    Good("buscar_pedidos", "desde",
         "Busca os pedidos de um cliente por status ou data. Retorna até 5, do mais recente ao mais antigo.",
         "Use quando: o id do pedido não é conhecido.\nNão use quando: você tem o id (obter_pedido).",
         "Parâmetros: desde é uma data, AAAA-MM-DD, em UTC.",
         "Limitações: apenas os últimos 24 meses; sem dados de pagamento.", "\n"),
    Good("previsao_tempo", "cidade dias",
         "Mostra a previsão diária de uma cidade, com máxima, mínima e chance de chuva.",
         "Serve para planejar viagens; para as condições de agora, prefira tempo_atual.",
         "Informe cidade com o nome oficial e dias como um inteiro de 1 a 7.",
         "Não cobre cidades fora do Brasil nem traz histórico."),
    Good("cancelar_reserva", "reserva_id",
         "Cancela uma reserva de hotel e devolve o valor estornado.",
         "Deve ser usada quando o hóspede desistir da estadia, e não para trocar as datas.",
         "O reserva_id é o código de seis letras do voucher.",
         "O cancelamento é definitivo e exige 48 horas de antecedência."),
    Good("buscar_facturas", "desde",
         "Busca las facturas de un cliente por estado o fecha. Devuelve hasta 5, las más recientes primero.",
         "Usar cuando: no se conoce el número de factura.\nNo usar cuando: ya tienes el número (ver_factura).",
         "Parámetros: desde es una fecha, AAAA-MM-DD, en UTC.",
         "Limitaciones: solo los últimos 24 meses; sin datos de pago.", "\n"),
    Good("enviar_sms", "telefono texto",
         "Envía un SMS a un móvil y devuelve el identificador del envío.",
         "Conviene usarla para avisos urgentes; si el mensaje es largo, usa enviar_correo.",
         "El telefono va en formato E.164, y texto es el mensaje sin emojis.",
         "No llega a números extranjeros y admite 160 caracteres como máximo."),
    Good("consultar_saldo", "cuenta",
         "Consulta el saldo disponible de una cuenta bancaria, en euros.",
         "Úsala antes de una transferencia. No la uses para ver movimientos.",
         "cuenta: el IBAN, sin espacios.",
         "Los cargos pendientes no aparecen."),
    Good("search_flights", "origin destination date",
         "Searches one-way flights between two airports and lists carrier, times and fare.",
         "Use it when the traveller wants to compare options, not to book a seat.",
         "origin and destination are IATA codes; date is YYYY-MM-DD.",
         "Economy fares only, no low-cost carriers."),
    Good("get_invoice", "invoice_id",
         "Fetch one invoice by id, with its line items and totals.",
         "Use when: you already have the invoice id. Do not use when: you need to search (list_invoices).",
         "Parameters: invoice_id (string, required): the id shown on the bill, e.g. inv_123.",
         "Limitations: does not include payments or drafts.", "\n"),
    Good("list_events", "calendar limit",
         "List upcoming calendar events, soonest first.",
         "Good for answering what someone has on this week; pick free_busy to find an open slot.",
         "calendar selects whose calendar to read, and limit caps the count (default 10).",
         "Cancelled and private events are left out."),
    Good("translate", "text target",
         "Translates text into another language and returns the translation.",
         "This is meant for short passages; whole documents belong with translate_file.",
         "Give the passage in text and a two-letter language code in target.",
         "Input is capped at 5,000 characters."),
    Good("run_sql", "query",
         "Runs a SQL query on the analytics warehouse and returns rows as JSON.",
         "Choose this for ad-hoc questions that no report answers.",
         "query must be a single SELECT statement.",
         "It is read-only and times out after 30 seconds."),
    Good("restart_service", "name",
         "Restarts a systemd service on the host and reports its new state.",
         "Call it when a service is hung. It should not be used during a deploy.",
         "name is the unit name without the suffix.",
         "Open connections are dropped, and root access is needed."),
    Good("get_stock_price", "symbol",
         "Get the latest trade price of a stock.",
         "Use when the user asks what a share is worth now. Do not use for history.",
         "symbol: the ticker, such as AAPL.",
         "Prices are delayed by 15 minutes."),
    Good("add_note", "text",
         "Saves a note to the user's notebook.",
         "Use when: the user asks to remember something.\nDo not use when: it has a due date (add_task).",
         "Parameters: text is the note, in Markdown.",
         "Limitations: notes cannot be edited later.", "\n"),
    Good("get_user", "user_id",
         "Get a user's profile by id. Returns name, email and role.",
         "Use when: you have the user id.\nDo not use when: you only have an email (find_user).",
         "Parameters: user_id is the numeric id, required.",
         "Limitations: active users only.", "\n"),
    Good("resize_image", "width",
         "Resizes an image, keeping its aspect ratio, and returns the new file's path.",
         "When a picture is too large to upload, this is the tool to run first.",
         "Set width in pixels.",
         "PNG and JPEG are the supported formats; animation is lost."),
    Good("search_docs", "q",
         "Search the product manuals by keyword. You get the best five passages with links.",
         "Try it first for how-to questions, and leave billing matters to search_tickets.",
         "q takes a few keywords rather than a sentence.",
         "The index holds English pages and is rebuilt nightly, so new pages may be missing."),
    Good("refund_order", "order_id",
         "Refunds a paid order to the original card.",
         "Use this once the customer has confirmed; for unpaid orders use cancel_order.",
         "order_id identifies the order and is required.",
         "Orders older than 90 days will be refused."),
    Good("criar_tarefa", "titulo prazo",
         "Cria uma tarefa no quadro da equipe e retorna o link.",
         "Utilize esta ferramenta quando alguém pedir para registrar um trabalho futuro. Evite usá-la para lembretes pessoais.",
         "O parâmetro titulo resume a tarefa; prazo segue o formato AAAA-MM-DD.",
         "Não é possível anexar arquivos."),
    Good("consultar_cep", "cep",
         "Consulta o endereço de um CEP e retorna rua, bairro e cidade.",
         "Use-a ao preencher um cadastro; não serve para calcular frete.",
         "cep deve ter oito dígitos, sem hífen.",
         "Funciona somente para endereços brasileiros."),
    Good("listar_boletos", "mes",
         "Lista os boletos em aberto de um cliente.",
         "Quando usar: o cliente pergunta quanto deve.\nQuando não usar: para emitir segunda via (emitir_boleto).",
         "Parâmetros: mes no formato AAAA-MM (opcional).",
         "Limitações: boletos pagos ficam de fora.", "\n"),
    Good("traduzir", "texto",
         "Traduz um texto para o inglês.",
         "É indicada para frases curtas; para arquivos inteiros existe traduzir_arquivo.",
         "Em texto vai a frase original, sem HTML.",
         "O limite é de 500 caracteres por chamada."),
    Good("crear_evento", "titulo inicio",
         "Crea un evento en el calendario y devuelve su enlace.",
         "Utilízala cuando el usuario confirme una reunión. Para moverla, usa mover_evento.",
         "titulo es el asunto; inicio es la fecha y hora en ISO 8601.",
         "No invita a personas externas."),
    Good("buscar_vuelos", "origen",
         "Busca vuelos directos desde un aeropuerto y muestra precio y horario.",
         "Cuándo usarla: el viajero compara opciones.\nCuándo no usarla: para reservar.",
         "Parámetros: origen, código IATA de tres letras.",
         "Limitaciones: únicamente clase turista.", "\n"),
    Good("leer_archivo", "ruta",
         "Lee un archivo de texto y devuelve su contenido.",
         "Es útil cuando ya conoces la ruta; si no, primero llama a buscar_archivos.",
         "El parámetro ruta es relativo a la carpeta del proyecto.",
         "Los archivos de más de 1 MB se cortan."),
    Good("ver_clima", "ciudad",
         "Obtiene la temperatura y el viento actuales de una ciudad.",
         "Usa esta herramienta para saber el tiempo de hoy, no para pronósticos.",
         "Indica en ciudad el nombre en español.",
         "No ofrece datos históricos."),
]  # fmt: skip

POOR = {
    "en": [
        ("search", "Search information."),
        ("get_orders", "Get orders"),
        ("run", "Handles data."),
    ],
    "pt": [("buscar", "Busca informações."), ("listar_pedidos", "Lista os pedidos")],
    "es": [("buscar", "Busca información."), ("listar_pedidos", "Lista los pedidos")],
}

PADDING = {
    "en": [
        "This capability has been meticulously architected to harmonize with virtually any pipeline. Teams adore it. It embodies the spirit of craftsmanship and never ceases to astonish. Use it whenever the mood strikes.",
        "Use when:\nDo not use when:\nParameters:\nLimitations:\nReturns:\nExamples:",
        "Use when: needed.\nDo not use when: not needed.\nParameters: the usual ones.\nLimitations: some may apply.\nReturns: a result.",
        "Use when: it seems like a sensible idea at the time.\nDo not use when: something else would be preferable.\nLimitations: like all software, it has its quirks.\nReturns: whatever comes back.",
        "## When to use\nN/A\n## Limitations\nNone\n## Parameters\nTBD\n## Returns\n...",
        "Use when: TODO (describe the situation).\nLimitations: TODO (say what is not returned).",
        "Lorem ipsum dolor sit amet, consectetur adipiscing elit. Vestibulum ante ipsum primis in faucibus. Use when: donec vitae sapien. Limitations: maecenas nec odio.",
        "The quick brown fox jumps over the lazy dog. Rain does not fall on the plain. Only the brave cross the river. Bread is good for breakfast. The moon was full that night.",
        "It is important to note that this tool does what it does. Please be aware that results may vary. It should be used in the appropriate context, and it does not do anything else. It returns what it returns.",
        "Use this tool when you want to. It is available 24/7 and trusted by 10000 developers. It never lets you down. Requires no effort at all.",
        "Our customers tell us that it saves them hours every week. It was first shipped in 2019 by a small group in Berlin. We cannot wait to see what you build with it.",
        "This tool is a cornerstone of modern digital transformation, enabling stakeholders to realize their strategic vision. It represents a holistic commitment to operational agility.",
        "Use when: you need it. Do not use when: you do not need it. Limitations: there are limitations. Parameters: there are parameters.",
        "Use when: appropriate for the task at hand.\nDo not use when: another tool is more appropriate.\nLimitations: certain restrictions may apply in some cases.\nParameters: query is the query.\nReturns: relevant data in a suitable format.",
        "Purpose: see above.\nUse when: see above.\nLimitations: see the documentation.\nParameters: see the schema.\nReturns: see below.",
        "Use this tool whenever you feel that using this tool would be useful. Do not use this tool if you would rather not. It cannot do things it was not built to do.",
        "In today's fast-paced world, having the right tool makes all the difference. Whether you are a beginner or an expert, it has you covered. Give it a try today!",
        "Use when: xyz. Do not use when: abc. Limitations: asdf. Returns: qwerty.",
        "Limitations: no known limitations. Use when: any time. Do not use when: never. Parameters: self-explanatory.",
        "It works well. It is a tool. It does the job. It is good to have. It is there for you. It has been around for a while. It was written in Python.",
        "Note that the behavior of this tool is consistent with its intended behavior, and the output reflects the input accordingly. Users should exercise good judgment and adhere to best practices.",
        "The query parameter is very important and should be chosen with care. Orders are an important part of every business, and information is the lifeblood of organizations.",
        "Use when: [fill in]. Do not use when: <describe>. Limitations: (coming soon). Returns: to be determined.",
    ],
    "pt": [
        "Esta ferramenta foi meticulosamente concebida para encantar. Todos a adoram. Ela nunca deixa ninguém na mão. Use quando bater a vontade.",
        "Use quando:\nNão use quando:\nParâmetros:\nLimitações:\nRetorna:",
        "Use quando: for necessário.\nNão use quando: não fizer sentido.\nParâmetros: os de sempre.\nLimitações: algumas podem existir.\nRetorna: o resultado.",
        "O rato roeu a roupa do rei de Roma. A chuva não cai no sertão. Apenas os bravos cruzam o rio. A lua estava cheia naquela noite.",
        "Vale ressaltar que esta ferramenta faz o que promete. Os resultados podem variar. Deve ser usada quando for o caso e não faz nada além disso.",
        "Esta ferramenta é uma solução completa e inovadora, pensada para atender às mais diversas demandas do dia a dia com agilidade.",
        "Use quando: apropriado.\nNão use quando: outra ferramenta for melhor.\nLimitações: nenhuma conhecida.\nParâmetros: veja o esquema.\nRetorna: dados relevantes.",
        "Use sempre que achar interessante. Não use se não quiser. Ela não faz milagres. Foi escrita com muito capricho.",
        "Quando usar: a definir.\nLimitações: em breve.\nRetorna: ver acima.",
    ],
    "es": [
        "Esta herramienta fue concebida meticulosamente para deslumbrar. Todos la adoran. Nunca te dejará tirado. Úsala cuando te apetezca.",
        "Usar cuando:\nNo usar cuando:\nParámetros:\nLimitaciones:\nDevuelve:",
        "Usar cuando: haga falta.\nNo usar cuando: no tenga sentido.\nParámetros: los de siempre.\nLimitaciones: puede haber algunas.\nDevuelve: el resultado.",
        "El veloz murciélago comía feliz cardillo y kiwi. La lluvia no es frecuente en Sevilla. Solo los valientes cruzan el río. La luna brillaba aquella noche.",
        "Cabe destacar que esta herramienta hace lo que promete. Los resultados pueden variar. Sirve para lo que sirve y no es nada más.",
        "Esta herramienta es una solución integral e innovadora, pensada para cubrir las más diversas demandas del día a día con agilidad.",
        "Usar cuando: sea apropiado.\nNo usar cuando: otra herramienta sea mejor.\nLimitaciones: ninguna conocida.\nParámetros: ver el esquema.\nDevuelve: datos relevantes.",
        "Úsala siempre que te resulte interesante. No la uses si no quieres. No hace milagros. Fue escrita con mucho mimo.",
        "Cuándo usar: por definir.\nLimitaciones: próximamente.\nDevuelve: ver arriba.",
    ],
}  # fmt: skip
