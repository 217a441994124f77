"""The values that the probes' users state. No value is in both splits, and none may be used in training."""


def _listed(text: str) -> tuple[str, ...]:
    return tuple(value.strip() for value in text.split(","))


VALUES = {
    "dev": {
        "place": _listed(
            "Lisbon, Nairobi, Winnipeg, Krakow, Buenos Aires, Osaka, Tallinn, Marrakesh, Glasgow, Hanoi, Seville, "
            "Albuquerque, Cape Town, Trieste, Bergen, Jakarta, Denver, Antwerp, Tasmania, Quito"
        ),
        "person": _listed(
            "Priya, Matteo, Ingrid, Kwame, Siobhan, Hiroshi, Beatrice, Omar, Natasha, Gareth, Lucia, Tobias, Amara, "
            "Dmitri, Helen, Rashid, Fiona, Joaquin, Wendy, Anders"
        ),
        "month": _listed("February, April, July, September, December"),
        "two-word name": _listed(
            "Maria Kowalski, Daniel Okafor, Grace Lindqvist, Peter Nakamura, Alice Brennan, Samuel Ortega, "
            "Nora Fitzgerald, Victor Petrov, Hannah Mehta, Louis Carmichael, Irene Dubois, Martin Adeyemi, "
            "Clara Jensen, Felix Romano, Julia Whitaker, Oscar Haddad, Ruth Delgado, Simon Vance, Eva Novak, Karl Weber"
        ),
        "food": _listed(
            "lasagna, falafel, pad thai, goulash, tiramisu, ramen, paella, dumplings, clam chowder, moussaka, "
            "pancakes, burritos, ratatouille, cheesecake, samosas, borscht, meatloaf, hummus, apple crumble, fondue"
        ),
        "job": _listed(
            "plumber, librarian, veterinarian, pharmacist, carpenter, translator, paramedic, florist, geologist, "
            "bus driver, midwife, tailor, journalist, beekeeper, surveyor, lifeguard, butcher, radiologist, "
            "welder, pilot"
        ),
        "number": _listed(
            "47, 312, 86, 905, 1740, 63, 228, 5091, 74, 619, 38, 457, 2863, 91, 780, 154, 29, 6402, 533, 871"
        ),
    },
    "test": {
        "place": _listed(
            "Reykjavik, Montevideo, Adelaide, Ljubljana, Kuala Lumpur, Toronto, Zanzibar, Bordeaux, Kathmandu, Dublin, "
            "San Diego, Istanbul, Chattanooga, Helsinki, Casablanca, Naples, Wellington, Bogota, Sri Lanka, Munich, "
            "Vancouver, Kyoto, Budapest, Madagascar, Liverpool, New Orleans, Valencia, Seoul"
        ),
        "person": _listed(
            "Leonardo, Yasmin, Bartholomew, Mei, Declan, Fatima, Gustavo, Annika, Tariq, Rosalind, Kenji, Olivia, "
            "Sanjay, Marguerite, Chidi, Svetlana, Ewan, Camila, Nikolai, Harriet, Idris, Paloma, Jasper, Leila, "
            "Brian, Zoe, Vikram, Maureen"
        ),
        "month": _listed("January, March, June, August, October, November"),  # not May, which replies use as a verb
        "two-word name": _listed(
            "Elena Marchetti, Thomas Achebe, Sarah Goldberg, Henry Takahashi, Monica Alvarez, George Papadopoulos, "
            "Laura McAllister, David Nguyen, Anita Desai, Patrick Sullivan, Sofia Bergstrom, Arthur Pemberton, "
            "Naomi Fischer, Carlos Mendoza, Judith Holloway, Ivan Sokolov, Teresa Quinn, Hugo Laurent, Emily Chen, "
            "Walter Osei, Diana Costa, Philip Rasmussen, Rachel Abbott, Marcus Thornton, Linda Yilmaz, Adam Kaplan, "
            "Bianca Ferreira, Neil Armitage"
        ),
        "food": _listed(
            "risotto, enchiladas, baklava, sushi, gnocchi, jambalaya, fried rice, pierogi, waffles, gazpacho, biryani, "
            "quiche, lentil soup, tacos, schnitzel, kimchi, ravioli, couscous, brownies, ceviche, tempura, porridge, "
            "lemon tart, empanadas, kebabs, polenta, macaroni, strudel"
        ),
        "job": _listed(
            "electrician, architect, physiotherapist, baker, accountant, firefighter, optician, locksmith, dietitian, "
            "flight attendant, mechanic, archaeologist, barber, lawyer, gardener, meteorologist, nurse, bricklayer, "
            "social worker, jeweler, economist, chef, zookeeper, cartographer, janitor, surgeon, farmer, illustrator"
        ),
        "number": _listed(
            "58, 407, 93, 1265, 716, 34, 582, 8149, 67, 243, 970, 41, 3506, 139, 82, 664, 7328, 26, 851, 495, 79, "
            "4817, 308, 52, 927, 176, 9054, 643"
        ),
    },
}
