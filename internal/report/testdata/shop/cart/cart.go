package cart

func Total(c *Cart) (sum int) {
	if c == nil {
		return 0
	}
	for _, item := range c.Items {
		if item.InStock && item.Quantity > 0 {
			sum += price(item)
		}
	}
	return sum
}

func price(item Item) int {
	switch item.Offer {
	case Sale:
		return sales[item.Name]
	case Gift:
		return 0
	}
	return item.Price
}

func Refund(c *Cart) int {
	if !c.Paid {
		return 0
	}
	return Total(c)
}
