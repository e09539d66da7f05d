from toolsift.sources.functions import tool

GET, REFUND, LIST = "python__get_order", "python__refund_order", "python__list_orders"
WEATHER = "python__weather_forecast"


class Shop:
    def __init__(self):
        self.ran = []
        self.functions = [self.get_order, self.refund_order, self.list_orders]
        self.functions.append(self.weather_forecast)

    @tool(risk="read")
    def get_order(self, order_id: str):
        """Get the status of one order. Use this when you have its id.

        Args:
            order_id: Such as ord_1.
        """
        self.ran.append(("get", order_id))
        return {"id": order_id, "status": "paid"}

    @tool(risk="destructive")
    def refund_order(self, order_id: str):
        """Refund a paid order."""
        self.ran.append(("refund", order_id))
        return f"refund {len(self.ran)} of {order_id} sent"

    @tool(risk="read")
    def list_orders(self, month: str, count: int = 3):
        """List the orders of a month."""
        self.ran.append(("list", month))
        return [{"id": f"{month}_{n}", "status": "paid", "amount": n} for n in range(count)]

    @tool(risk="read")
    def weather_forecast(self):
        """Forecast tomorrow's weather."""
        self.ran.append(("weather",))
        return "Rain."
